export { fileFormatsLayer } from "./driver/layer.ts";
