import { asObject } from '../../support/json.ts'

/** Real servers add at least one of these headers, and mocks that replace the socket add none. */
const SERVER_HEADERS = ['date', 'server', 'connection', 'keep-alive']

export const isMockAgent = (dispatcher: unknown): boolean => asObject(dispatcher).isMockActive === true

/** Whether msw 3 or undici's MockAgent is active. Their responses arrive through the real `fetch`. */
function hasMockBelowFetch(): boolean {
  const interceptors: unknown = Reflect.get(globalThis, '__MSW_INTERCEPTORS_REGISTRY')
  // undici 8 keeps its dispatcher under version 2, and only a wrapper of it under version 1.
  const dispatchers = [1, 2].map((version) => Reflect.get(globalThis, Symbol.for(`undici.globalDispatcher.${version}`)))
  return (
    dispatchers.some(isMockAgent) ||
    (interceptors instanceof Map && [...interceptors.values()].some((one) => asObject(one).readyState === 'ACTIVE'))
  )
}

/** Whether a response that arrived through a real client came from a mock in this process. */
export const isMockedBelow = (headers: Record<string, string>, usesMock = false): boolean =>
  !SERVER_HEADERS.some((name) => headers[name]) && (usesMock || hasMockBelowFetch())
