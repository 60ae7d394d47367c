export const storageKeys = {};
