export * from "#storage";
