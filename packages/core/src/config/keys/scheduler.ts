export const schedulerKeys = {};
