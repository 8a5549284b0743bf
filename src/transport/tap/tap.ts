import { AsyncLocalStorage } from 'node:async_hooks'
import { shared } from '../../support/shared.ts'

export type FetchArguments = Parameters<typeof fetch>

/** Sees each `fetch` of the code that it watches. `forward` is the fetch that the app would have reached. */
export type Watcher = (request: FetchArguments, forward: typeof fetch) => Promise<Response>

interface Observation {
  watcher: Watcher | undefined
}

const state = () =>
  shared('tap', () => ({ context: new AsyncLocalStorage<Observation | undefined>(), taps: new WeakSet<object>() }))

/** The watcher of the code that is running. Timers that outlive their observation have none. */
export const activeObservation = (): Watcher | undefined => state().context.getStore()?.watcher

/**
 * Wraps the global `fetch`, unless it is a tap already. Outside an observation the tap only passes calls on, and as a
 * proxy it keeps the properties of what it wraps.
 */
export function installTap(): void {
  const { context, taps } = state()
  const inner: unknown = globalThis.fetch
  if (typeof inner !== 'function' || taps.has(inner)) return
  const tap = new Proxy(globalThis.fetch, {
    apply(target, self, request: FetchArguments) {
      const watcher = activeObservation()
      const forward: typeof fetch = (...sent) => Reflect.apply(target, self, sent)
      // With msw in between there is a tap on either side of it, and the inner one must not see the call again.
      return watcher ? context.run(undefined, watcher, request, forward) : forward(...request)
    },
  })
  taps.add(tap)
  // Vitest's jsdom and msw define `fetch` in ways that plain assignment does not always get past.
  Object.defineProperty(globalThis, 'fetch', { value: tap, writable: true, configurable: true, enumerable: true })
}

/** Before each test, in case msw has taken the global since. A spy stays as it is, for the test to assert on. */
export function renewTap(): void {
  if (!(typeof globalThis.fetch === 'function' && '_isMockFunction' in globalThis.fetch)) installTap()
}

/** Runs `fn` with `watcher` on every fetch that it causes, and on no other. */
export async function watch(watcher: Watcher, fn: () => unknown): Promise<void> {
  installTap()
  const observation: Observation = { watcher }
  try {
    await state().context.run(observation, fn)
  } finally {
    observation.watcher = undefined
  }
}
