export { runsSite } from "./runs-site.ts";
export { serve } from "./server.ts";
