export const uiKeys = {};
