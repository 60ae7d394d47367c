export * from "#records";
