import "./supported.js";

export * from "#vitest";
