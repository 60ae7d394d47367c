export * from "#executor";
