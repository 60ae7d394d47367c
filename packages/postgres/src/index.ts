export { postgresLayer } from "./driver/layer.ts";
