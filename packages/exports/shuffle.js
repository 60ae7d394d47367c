export * from "#shuffle";
