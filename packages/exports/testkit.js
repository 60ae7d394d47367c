export * from "#testkit";
