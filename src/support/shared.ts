/** State that is shared by all copies of the package (ESM and CommonJS) that have the same `globalThis`. */
export function shared<T extends object>(name: string, create: () => T): T {
  const host = globalThis as Record<symbol, T | undefined>
  const key = Symbol.for(`inference-budget.${name}`)
  const value = host[key] ?? create()
  if (!host[key]) Object.defineProperty(host, key, { value, configurable: true })
  return value
}
