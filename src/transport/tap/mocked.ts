import { asObject } from '../../support/json.ts'

/** Real servers add at least one of these headers, and mocks that replace the socket add none. */
const SERVER_HEADERS = ['date', 'server', 'connection', 'keep-alive']

/** Whether msw 3 or undici's MockAgent is active. Their responses arrive through the real `fetch`. */
function hasMockBelowFetch(): boolean {
  const interceptors: unknown = Reflect.get(globalThis, '__MSW_INTERCEPTORS_REGISTRY')
  const dispatcher: unknown = Reflect.get(globalThis, Symbol.for('undici.globalDispatcher.1'))
  return (
    asObject(dispatcher).isMockActive === true ||
    (interceptors instanceof Map && [...interceptors.values()].some((one) => asObject(one).readyState === 'ACTIVE'))
  )
}

/** Whether a response that arrived through a real client came from a mock in this process. */
export const isMockedBelow = (headers: Record<string, string>, onMockSocket = false): boolean =>
  !SERVER_HEADERS.some((name) => headers[name]) && (onMockSocket || hasMockBelowFetch())
