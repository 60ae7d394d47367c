export { clusterSite } from "./cluster-site.ts";
export { runsSite } from "./runs-site.ts";
export { serve } from "./server.ts";
