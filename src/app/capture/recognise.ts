import type { Dialect } from '../../protocol/dialect.ts'
import { findDialect, findRoute, generates } from '../../protocol/dialects/index.ts'
import { findOtherRoute } from '../../protocol/other-routes.ts'
import { isSecretName } from '../../protocol/privacy/secrets.ts'
import { type Fingerprint, takeFingerprint } from '../../protocol/prompt/fingerprint.ts'
import { type Endpoint, resolveEndpoint } from '../../providers/endpoint.ts'
import { PROVIDERS } from '../../providers/index.ts'
import { asObject, type JsonObject, parseJson } from '../../support/json.ts'
import type { AppRequest } from '../../transport/tap/watcher.ts'

/** An app's request to a model, in a dialect that we can decode. */
export interface ModelCall {
  request: AppRequest
  dialect: Dialect
  /** `null` where the request names none. */
  model: string | null
  /** The body as the app sent it. */
  sent: JsonObject
  /** The same, in common field names if the dialect translates its own. */
  body: JsonObject
  streamed: boolean
}

/** Names a route in a warning. The query is left out, because it may hold a key. */
export const nameRoute = (url: URL): string =>
  url.host + (findRoute(url.pathname) ?? findOtherRoute(url.pathname)?.name)

/** Classifies by the URL alone: `undecodable` is a model call in no known dialect, and `maybe` depends on the body. */
export function classifyRoute(method: string, { pathname }: URL): 'undecodable' | 'maybe' | undefined {
  if (method !== 'POST') return undefined
  if (findDialect(pathname)) return 'maybe'
  const other = findOtherRoute(pathname)
  return other && (other.field ? 'maybe' : 'undecodable')
}

/** The AI SDK's `useChat` posts to an app's /api/chat, which is Ollama's route too. Only its messages have `parts`. */
const isChatUiRequest = ({ provider }: Dialect, { messages }: JsonObject) =>
  provider === 'ollama' && Array.isArray(messages) && messages.some((message) => Array.isArray(asObject(message).parts))

/** Returns `undefined` for a request that is not a model call, such as one to an app's own /api/chat. */
export function recogniseCall(request: AppRequest): ModelCall | 'undecodable' | undefined {
  const path = request.url.pathname
  const dialect = findDialect(path)
  const route = classifyRoute(request.method, request.url)
  if (route !== 'maybe') return route
  if (request.body === null || request.headers['content-encoding']) return dialect && 'undecodable'
  const body = asObject(parseJson(request.body))
  if (!dialect) return (findOtherRoute(path)?.field ?? '') in body ? 'undecodable' : undefined
  if (isChatUiRequest(dialect, body)) return undefined
  const call = { path, headers: request.headers, body }
  if (!dialect.isCall(call)) return undefined
  const [model, streamed] = [dialect.model(call), dialect.isStreamed(call)]
  return { request, dialect, model, sent: body, body: dialect.translate?.(call) ?? body, streamed }
}

/** The call's server with the app's credentials, which are needed to probe it and to redact its errors. */
export function callEndpoint({ request: { url, headers }, dialect, sent }: ModelCall): Endpoint {
  const credentials = Object.entries(headers).filter(
    ([name, value]) => (isSecretName(name) || name === 'anthropic-version') && /^[\t -~]*$/.test(value),
  )
  const path = generates(dialect) ? url.pathname : url.pathname.replace(dialect.route, '')
  return resolveEndpoint(PROVIDERS[dialect.provider], {
    url: url.origin + path + url.search,
    headers: Object.fromEntries(credentials),
    body: sent,
  })
}

export const fingerprintCall = ({ request, body }: ModelCall, patterns?: readonly RegExp[]): Fingerprint =>
  takeFingerprint({ route: findRoute(request.url.pathname), ...body }, patterns)
