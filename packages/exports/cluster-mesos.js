export * from "#cluster-mesos";
