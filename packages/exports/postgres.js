export * from "#postgres";
