export * from "#ui";
