export * from "#runtime";
