import { URL } from 'node:url'
import { TextDecoder } from 'node:util'
import { asksForStream, type Dialect } from '../providers/dialects/dialect.ts'
import { dialectOf, routeOf } from '../providers/dialects/index.ts'
import { type Endpoint, resolveEndpoint } from '../providers/endpoint.ts'
import { PROVIDERS, type ProviderName } from '../providers/index.ts'
import { type Fingerprint, fingerprintOf } from '../store/fingerprint.ts'
import { asList, asObject, asText, type JsonObject, parseJson } from '../support/json.ts'
import type { FetchArguments, Watcher } from './tap.ts'

/** A request of the app's that asks a model for an answer. */
export interface ModelCall {
  request: FetchArguments
  provider: ProviderName
  endpoint: Endpoint
  url: string
  path: string
  model: string
  body: JsonObject
  streamed: boolean
  signal: AbortSignal | null | undefined
}

const PROVIDER_OF: Record<Dialect['name'], ProviderName> = {
  ollama: 'ollama',
  chat: 'openai',
  responses: 'openai-responses',
  messages: 'anthropic',
}

const asRequest = ([input]: FetchArguments) => (typeof input === 'object' && 'url' in input ? input : undefined)

export const headersOf = (request: FetchArguments): Headers =>
  new Headers(request[1]?.headers ?? asRequest(request)?.headers)

/** Reads a copy, so that the request can still be sent. A streamed body cannot be copied, and is let through. */
async function bodyOf(request: FetchArguments): Promise<string> {
  const body = request[1]?.body
  if (body === undefined) return (await asRequest(request)?.clone().text()) ?? ''
  if (typeof body === 'string') return body
  if (ArrayBuffer.isView(body)) return new TextDecoder().decode(body as Uint8Array)
  return body && 'text' in body ? body.text() : ''
}

async function modelCallOf(request: FetchArguments, url: URL, dialect: Dialect): Promise<ModelCall | undefined> {
  const body = asObject(parseJson(await bodyOf(request)))
  const model = asText(body.model) ?? /\/deployments\/([^/]+)/.exec(url.pathname)?.[1]
  const input = body.prompt ?? body.messages ?? body.input
  // On Ollama a request with nothing to answer only loads or unloads the model.
  if (!model || !(asText(input) || asList(input).length > 0)) return undefined
  const provider = PROVIDER_OF[dialect.name]
  const credentials = [...headersOf(request)].filter(([name]) =>
    /auth|key|token|secret|cookie|anthropic-version/.test(name),
  )
  return {
    request,
    provider,
    endpoint: resolveEndpoint(PROVIDERS[provider], { url: url.href, headers: Object.fromEntries(credentials) }),
    url: url.href,
    path: url.pathname,
    model,
    body,
    streamed: asksForStream(dialect, body),
    signal: request[1]?.signal ?? asRequest(request)?.signal,
  }
}

/** A watcher that hands model calls to `handle`, and lets all other traffic through untouched. */
export const onModelCalls =
  (handle: (call: ModelCall, forward: typeof fetch) => Promise<Response>): Watcher =>
  (request, forward) => {
    const address = asRequest(request)?.url ?? String(request[0])
    const method = request[1]?.method ?? asRequest(request)?.method
    const url = method?.toUpperCase() === 'POST' && URL.canParse(address) ? new URL(address) : undefined
    const dialect = url && dialectOf(url.pathname)
    if (!url || !dialect) return forward(...request)
    // A request that we cannot read is the app's to fail on, with fetch's own error.
    return modelCallOf(request, url, dialect).then(
      (call) => (call ? handle(call, forward) : forward(...request)),
      () => forward(...request),
    )
  }

export const fingerprintOfCall = ({ path, body }: ModelCall): Fingerprint =>
  fingerprintOf({ route: routeOf(path), ...body })
