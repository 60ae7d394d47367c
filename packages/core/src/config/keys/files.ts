export const filesKeys = {};
