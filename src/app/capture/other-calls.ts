// The HTTP calls that `alsoRecord` names. They are not model calls, so they count as the app's own time.

import { Buffer, isUtf8 } from 'node:buffer'
import { redactor } from '../../protocol/privacy/redact.ts'
import { isSecretName, listPathTokens, listSecrets, maskPath, withoutSecrets } from '../../protocol/privacy/secrets.ts'
import { type Fingerprint, takeFingerprint } from '../../protocol/prompt/fingerprint.ts'
import type { OtherCall } from '../../result/run.ts'
import { asObject, isObject, type JsonObject, parseJson, withoutUndefined } from '../../support/json.ts'
import { roundMs } from '../../support/round-ms.ts'
import type { TimedResponse } from '../../transport/tap/stopwatch.ts'
import type { AppRequest } from '../../transport/tap/watcher.ts'
import type { ObservePlan } from '../plan.ts'

/** Headers that describe one connection or the compressed body, and would be wrong in a replay. */
const TRANSPORT_HEADER = /^(content-(type|length|encoding)|transfer-encoding|connection|keep-alive|date)$/
/** A shorter value may be an ordinary word in the response. */
const MIN_KEY_LENGTH = 8

export const isAlsoRecorded = ({ alsoRecord = [] }: Pick<ObservePlan, 'alsoRecord'>, { href }: URL): boolean =>
  alsoRecord.some((address) => (typeof address === 'string' ? href.includes(address) : href.search(address) >= 0))

export const nameOtherCall = ({ method, url }: AppRequest): string => `${method} ${url.host}${maskPath(url.pathname)}`

const listFields = (text: string): JsonObject => Object.fromEntries(new URLSearchParams(text))

/** Returns a list, because a form may repeat a field. */
const withoutKeys = (text: string) =>
  [...new URLSearchParams(text)]
    .filter(([name, value]) => listSecrets({ [name]: value }).length === 0)
    .map((pair) => pair.join('='))

function readBody({ body, headers }: AppRequest): unknown {
  const value = parseJson(body ?? '')
  if (isObject(value)) return withoutSecrets(value)
  return headers['content-type']?.includes('x-www-form-urlencoded') ? withoutKeys(body ?? '') : body || undefined
}

/** The host and any keys are left out, as they are for a model call. */
export function fingerprintOther(request: AppRequest, patterns?: readonly RegExp[]): Fingerprint {
  const { method, url } = request
  return takeFingerprint(
    { method, path: url.pathname, query: withoutKeys(url.search).join('&'), content: readBody(request) },
    patterns,
  )
}

function listKeys({ url, headers, body }: AppRequest): string[] {
  const named = [...Object.entries(headers), ...url.searchParams].filter(([name]) => isSecretName(name))
  const inBody = listSecrets(asObject(parseJson(body ?? '') ?? listFields(body ?? '')))
  const inPath = /\/(keys?|tokens?)\//i.test(url.pathname) ? listPathTokens(url.pathname) : []
  return [...named.map(([, value]) => value), url.password, ...inBody, ...inPath]
}

/** Records the whole response, except for cookies and any keys from the request. */
export function recordOtherCall(
  request: AppRequest,
  { exchange, headers, tape }: TimedResponse,
  plan: ObservePlan,
): OtherCall {
  const { status, contentType, endMs, failure, clientError } = exchange
  const redact = redactor(listKeys(request), MIN_KEY_LENGTH)
  const chunks = [...(tape ?? [])]
  const isText = isUtf8(Buffer.concat(chunks.map(([, bytes]) => bytes)))
  const whole = exchange.reads.map(([, text]) => text).join('')
  const redacted = isText ? redact(whole) : whole
  // A key may be split between two reads, so an answer that holds one is kept in one piece.
  const asText: OtherCall['reads'] = redacted === whole ? exchange.reads : [[exchange.reads.at(-1)?.[0] ?? 0, redacted]]
  const kept = Object.entries(headers).filter(([name]) => !TRANSPORT_HEADER.test(name) && !isSecretName(name))
  return withoutUndefined({
    request: fingerprintOther(request, plan.normalize),
    status,
    contentType,
    headers: Object.fromEntries(kept.map(([name, value]) => [name, redact(value)])),
    endMs,
    failure: failure && { ...failure, message: redact(failure.message) },
    clientError,
    encoding: isText ? undefined : 'base64',
    reads: isText ? asText : chunks.map(([atMs, bytes]) => [roundMs(atMs), Buffer.from(bytes).toString('base64')]),
  })
}
