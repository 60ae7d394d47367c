export * from "#cluster";
