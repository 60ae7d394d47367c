export * from "#task";
