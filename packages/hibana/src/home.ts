export { homeFolder } from "@hibana/core";
