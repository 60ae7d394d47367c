export * from "#cluster-kubernetes";
