import { URL } from 'node:url'
import type { Dialect } from '../../protocol/dialect.ts'
import { findDialect, findRoute } from '../../protocol/dialects/index.ts'
import { type Fingerprint, takeFingerprint } from '../../protocol/fingerprint.ts'
import { hasInput } from '../../protocol/request-parts.ts'
import { type Endpoint, resolveEndpoint } from '../../providers/endpoint.ts'
import { PROVIDERS } from '../../providers/index.ts'
import { asObject, type JsonObject, parseJson } from '../../support/json.ts'
import { asRequest, readBody, readHeaders } from '../../transport/tap/fetch-request.ts'
import type { RelayedRequest } from '../../transport/tap/relay.ts'
import type { FetchArguments, Watcher } from '../../transport/tap/tap.ts'

/** A request of the app's that asks a model for an answer. */
export interface ModelCall extends RelayedRequest {
  dialect: Dialect
  endpoint: Endpoint
  url: string
  model: string
  body: JsonObject
}

async function recogniseCall(request: FetchArguments, url: URL, dialect: Dialect): Promise<ModelCall | undefined> {
  const body = asObject(parseJson(await readBody(request)))
  const call = { path: url.pathname, body }
  const model = dialect.model(call)
  // On Ollama a request with nothing to answer only loads or unloads the model.
  if (!model || !hasInput(dialect.prompt(body))) return undefined
  const { provider } = dialect
  const credentials = [...readHeaders(request)].filter(([name]) =>
    /auth|key|token|secret|cookie|anthropic-version/.test(name),
  )
  return {
    request,
    dialect,
    endpoint: resolveEndpoint(PROVIDERS[provider], { url: url.href, headers: Object.fromEntries(credentials) }),
    url: url.href,
    path: url.pathname,
    model,
    body,
    streamed: dialect.isStreamed(call),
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
    const dialect = url && findDialect(url.pathname)
    if (!url || !dialect) return forward(...request)
    // A request that we cannot read is the app's to fail on, with fetch's own error.
    return recogniseCall(request, url, dialect).then(
      (call) => (call ? handle(call, forward) : forward(...request)),
      () => forward(...request),
    )
  }

export const fingerprintOfCall = ({ path, body }: ModelCall): Fingerprint =>
  takeFingerprint({ route: findRoute(path), ...body })
