export * from "#cluster-yarn";
