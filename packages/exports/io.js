export * from "#io";
