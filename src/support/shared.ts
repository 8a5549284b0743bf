/** State that every copy of the package in this realm shares. */
export function shared<T extends object>(name: string, create: () => T): T {
  const host = globalThis as Record<symbol, T | undefined>
  const key = Symbol.for(`inference-budget.${name}`)
  const value = host[key] ?? create()
  if (!host[key]) Object.defineProperty(host, key, { value, configurable: true })
  return value
}
