export * from "#scheduler";
