export const clusterKeys = {};
