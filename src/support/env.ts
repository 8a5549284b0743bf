/** A variable's value without the quotes and spaces that .env files leave around it. */
export const env = (name: string): string | undefined =>
  process.env[name]?.replace(/^[\s"']+|[\s"']+$/g, '') || undefined
