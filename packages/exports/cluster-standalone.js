export * from "#cluster-standalone";
