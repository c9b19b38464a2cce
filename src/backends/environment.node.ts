export const readEnvironment = (name: string): string | undefined => process.env[name] || undefined;
