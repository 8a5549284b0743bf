import { asObject } from '../../support/json.ts'

/** Servers add at least one of these by themselves, and the mocks that stand in for a socket add none. */
const SERVER_HEADERS = ['date', 'server', 'connection', 'keep-alive']

/** Whether msw 3 or undici's MockAgent is at work. Their answers come up through the real `fetch`. */
function hasMockBelowFetch(): boolean {
  const interceptors: unknown = Reflect.get(globalThis, '__MSW_INTERCEPTORS_REGISTRY')
  const dispatcher: unknown = Reflect.get(globalThis, Symbol.for('undici.globalDispatcher.1'))
  return (
    asObject(dispatcher).isMockActive === true ||
    (interceptors instanceof Map && [...interceptors.values()].some((one) => asObject(one).readyState === 'ACTIVE'))
  )
}

/** Whether an answer that came up through a real client was made up in this process. */
export const isMockedBelow = (headers: Record<string, string>, onMockSocket = false): boolean =>
  !SERVER_HEADERS.some((name) => headers[name]) && (onMockSocket || hasMockBelowFetch())
