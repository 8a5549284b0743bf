// Decides what is secret in a request: in its headers, query, body and path.

import { asObject, isObject, type JsonObject } from '../../support/json.ts'

const SECRET_NAME = /auth(?!or(?!i[sz]))|key(?!word)|token|secret|passw|credential|cookie|session|signature|^sig$/i

/** Whether a header, query parameter or environment variable of this name may hold a secret. */
export const isSecretName = (name: string): boolean => SECRET_NAME.test(name)

/** The secret names that count in a body, where names such as `prompt_cache_key` and `eos_token` are only settings. */
const CREDENTIAL_FIELD =
  /(api|access|secret|private|master|subscription)[-_]?key|secret|passw|authorization|credential|cookie|^(key|token)$|(access|auth|api|session|bearer|refresh|id|hf|security|ad)[-_]?token$/i

export const isCredentialField = (name: string): boolean => CREDENTIAL_FIELD.test(name)

const isCredential = (name: string, value: unknown) => typeof value === 'string' && isCredentialField(name)

/** Keeps only the body's credentials, or everything else. Arrays are not searched: they hold the user's messages and tools. */
function pick(body: JsonObject, secrets: boolean): JsonObject {
  const entries = Object.entries(body).flatMap(([name, value]): [string, unknown][] => {
    if (!isObject(value)) return isCredential(name, value) === secrets ? [[name, value]] : []
    const inner = pick(value, secrets)
    return secrets && Object.keys(inner).length === 0 ? [] : [[name, inner]]
  })
  return Object.fromEntries(entries)
}

export const withoutSecrets = (body: JsonObject): JsonObject => pick(body, false)

export const pickSecrets = (body: JsonObject): JsonObject => pick(body, true)

export const listSecrets = (body: JsonObject): string[] =>
  Object.entries(body).flatMap(([name, value]) => {
    // The AI Gateway takes a list of credentials for each provider.
    if (name === 'byok') return Object.values(asObject(value)).flat().map(asObject).flatMap(listSecrets)
    return isObject(value) ? listSecrets(value) : isCredential(name, value) ? String(value) : []
  })

function isToken(segment: string, index: number, segments: string[]): boolean {
  const before = segments[index - 1] ?? ''
  if (/^(deployments|models?|engines)$/.test(before)) return false
  if (/^(keys?|tokens?|secrets?|auth|api-?key)$/i.test(before)) return segment.length >= 6
  const isMixed = /\d/.test(segment) || (/[a-z]/.test(segment) && /[A-Z]/.test(segment))
  return (segment.length >= 16 && isMixed) || /[a-z]{20}|^(sk|pk|key|tok|token|secret)[-_=].{4}/i.test(segment)
}

/** The segments of a path that look like a key. A false match only makes a displayed address less exact. */
export const listPathTokens = (path: string): string[] => path.split('/').filter(isToken)

export const maskPath = (path: string): string =>
  path
    .split('/')
    .map((segment, i, all) => (isToken(segment, i, all) ? '[key]' : segment))
    .join('/')
