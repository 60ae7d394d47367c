export default { plugins: [import("hibana/vitest")] };
