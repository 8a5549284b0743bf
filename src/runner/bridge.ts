// The library and a runner's set-up file may be different copies (ESM and CommonJS), so they meet on the global object.
import type { TestScope } from './scope.ts'

export interface Bridge {
  /** The test whose code is running, or its file outside any test. */
  scope(): TestScope | undefined
  /** Lifts the runner's default timeout for the file being loaded. */
  liftTimeout(): void
}

interface Shared {
  bridge?: Bridge
  libraryLoaded?: boolean
}

/** State that every copy of the package in this realm shares. */
export function shared<T extends object>(name: string, create: () => T): T {
  const host = globalThis as Record<symbol, T | undefined>
  const key = Symbol.for(`inference-budget.${name}`)
  const value = host[key] ?? create()
  if (!host[key]) Object.defineProperty(host, key, { value, configurable: true })
  return value
}

const state = () => shared<Shared>('runner', () => ({}))

export const currentScope = (): TestScope | undefined => state().bridge?.scope()

export function connectRunner(bridge: Bridge): void {
  state().bridge = bridge
  if (state().libraryLoaded) bridge.liftTimeout()
}

/**
 * A runner fixes a test's timeout when the test is declared, before it can know that the test will measure. Imports run
 * earlier than that, so the files that load the library get a long timeout, and all others keep theirs.
 */
export function announceLibrary(): void {
  state().libraryLoaded = true
  state().bridge?.liftTimeout()
}

/** Long enough for a comparison that first waits its turn; each call has a timeout of its own. */
export const LIFTED_TIMEOUT_MS = 15 * 60_000
