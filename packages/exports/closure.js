export * from "#closure";
