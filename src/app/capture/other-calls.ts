// The HTTP calls that `alsoRecord` names. They are not model calls, so they count as the app's own time.

import { Buffer, isUtf8 } from 'node:buffer'
import { perSession } from '../../engine/session.ts'
import { bodyText } from '../../protocol/exchange.ts'
import {
  blankShortSecrets,
  findCredentials,
  findSecrets,
  SecretMask,
  splitCredentials,
} from '../../protocol/privacy/fetched-secrets.ts'
import { redactor } from '../../protocol/privacy/redact.ts'
import { isSecretName, listPathTokens, listSecrets, maskPath, withoutSecrets } from '../../protocol/privacy/secrets.ts'
import { type Fingerprint, takeFingerprint } from '../../protocol/prompt/fingerprint.ts'
import type { Endpoint } from '../../providers/endpoint.ts'
import type { OtherCall } from '../../result/run.ts'
import { asObject, isObject, type JsonObject, parseJson, withoutUndefined } from '../../support/json.ts'
import { roundMs } from '../../support/round-ms.ts'
import type { TimedResponse } from '../../transport/tap/stopwatch.ts'
import type { AppRequest } from '../../transport/tap/watcher.ts'
import type { ObservePlan } from '../plan.ts'
import type { ModelCall } from './recognise.ts'
import type { RunWatcher } from './run-watcher.ts'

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

interface OtherExchange {
  request: AppRequest
  response: TimedResponse
}

/** Records the whole response, except for cookies, any keys from the request, and the secrets in `mask`. */
function recordResponse({ request, response }: OtherExchange, mask: SecretMask): Omit<OtherCall, 'request'> {
  const { exchange, headers, tape } = response
  const { status, contentType, endMs, failure, clientError } = exchange
  const withoutOwnKeys = redactor(listKeys(request), MIN_KEY_LENGTH)
  const redact = (text: string) => withoutOwnKeys(blankShortSecrets(mask.apply(text)))
  const chunks = [...(tape ?? [])]
  const isText = isUtf8(Buffer.concat(chunks.map(([, bytes]) => bytes)))
  const whole = bodyText(exchange)
  const redacted = isText ? redact(whole) : whole
  // A key may be split between two reads, so an answer that holds one is kept in one piece.
  const asText: OtherCall['reads'] = redacted === whole ? exchange.reads : [[exchange.reads.at(-1)?.[0] ?? 0, redacted]]
  const kept = Object.entries(headers).filter(([name]) => !TRANSPORT_HEADER.test(name) && !isSecretName(name))
  return withoutUndefined({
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

const requestText = ({ url, headers, body }: AppRequest) => [url.href, ...Object.values(headers), body].join('\n')

const responseTexts = ({ exchange, headers }: TimedResponse) => [bodyText(exchange), ...Object.values(headers)]

/** Records the calls that `alsoRecord` names, without the secrets that their responses gave the app. */
class OtherCallRecorder {
  #secrets = new SecretMask()
  /** The secrets that the app got from a response. In a replay it has their placeholders, and sends those instead. */
  #fetched = new SecretMask()
  #secretCount = 0
  #credentials = new Set<string>()
  #recorded: (OtherExchange & { call: OtherCall })[] = []

  /** Notes a secret that was first seen in the response at `index`. */
  #addSecret(secret: string, index: number): void {
    if (!this.#secrets.add(secret, ++this.#secretCount)) return
    const sentBefore = this.#recorded.slice(0, index + 1).map(({ request }) => requestText(request))
    if (findCredentials(sentBefore.join('\n'), [secret]).length === 0) this.#fetched.add(secret, this.#secretCount)
  }

  /** Records one run's calls. Any value that the app sends as a credential, in a model call too, is a secret. */
  async record({ others, captured }: Pick<RunWatcher, 'others' | 'captured'>, plan: ObservePlan): Promise<OtherCall[]> {
    const exchanges = await Promise.all(
      others.map(async ({ request, stopwatch }) => ({ request, response: await stopwatch.read() })),
    )
    const firstNew = this.#recorded.length
    for (const exchange of exchanges) this.#recorded.push({ ...exchange, call: {} as OtherCall })
    if (this.#recorded.length === 0) return []
    const sent = splitCredentials(
      [...others, ...captured.map(({ call }) => call)].flatMap(({ request }) => listKeys(request)),
    )
    const newCredentials = sent.filter((credential) => !this.#credentials.has(credential))
    for (const credential of newCredentials) this.#credentials.add(credential)

    // A response of an earlier run is checked again, because the app may only now have used a value from it as a key.
    const changed = this.#recorded.filter(({ response }, i) => {
      const isNew = i >= firstNew
      if (!isNew && newCredentials.length === 0) return false
      const texts = responseTexts(response)
      const used = findCredentials(texts.join('\n'), isNew ? [...this.#credentials] : newCredentials)
      for (const secret of [...(isNew ? texts.flatMap(findSecrets) : []), ...used]) this.#addSecret(secret, i)
      return isNew || used.length > 0
    })
    for (const { call, ...exchange } of changed) {
      const request = fingerprintOther(this.#asReplayed(exchange.request), plan.normalize)
      Object.assign(call, { request }, recordResponse(exchange, this.#secrets))
    }
    return this.#recorded.slice(firstNew).map(({ call }) => call)
  }

  #asReplayed(request: AppRequest): AppRequest {
    const { url, body } = request
    const replayedUrl = new URL(url)
    replayedUrl.pathname = this.#fetched.apply(url.pathname)
    replayedUrl.search = this.#fetched.apply(url.search)
    return { ...request, url: replayedUrl, body: body && this.#fetched.apply(body) }
  }

  /** Makes an endpoint also remove the fetched secrets from a model's answers and errors. */
  protect(endpoint: Endpoint): Endpoint {
    const { apply } = this.#secrets
    return {
      ...endpoint,
      redact: (text) => endpoint.redact(apply(text)),
      redactAnswer: (text) => endpoint.redactAnswer(apply(text)),
    }
  }

  /** A model call as the app will make it in a replay. */
  asReplayed(call: ModelCall): ModelCall {
    const { body } = this.#asReplayed(call.request)
    return body === call.request.body ? call : { ...call, body: asObject(parseJson(body ?? '')) }
  }
}

/** The sides of a comparison share one, because they may share a cached token. */
export const otherCallRecorder = perSession(() => new OtherCallRecorder())
