// Keys in the places where nobody expects one: a request's body, and an address's path.

import { isObject, type JsonObject } from '../../support/json.ts'

const SECRET_FIELD =
  /(api|access|secret|private|master|subscription)[-_]?key|secret|passw|authorization|credential|cookie|^(key|token)$|(access|auth|api|session|bearer|refresh|id|hf|security|ad)[-_]?token$/i

const isSecret = (name: string, value: unknown) => typeof value === 'string' && SECRET_FIELD.test(name)

/** The body's secret fields alone, or all but those. A list, such as of messages or tools, is the user's own text. */
function pick(body: JsonObject, secrets: boolean): JsonObject {
  const entries = Object.entries(body).flatMap(([name, value]): [string, unknown][] => {
    if (!isObject(value)) return isSecret(name, value) === secrets ? [[name, value]] : []
    const inner = pick(value, secrets)
    return secrets && Object.keys(inner).length === 0 ? [] : [[name, inner]]
  })
  return Object.fromEntries(entries)
}

export const withoutSecrets = (body: JsonObject): JsonObject => pick(body, false)

export const pickSecrets = (body: JsonObject): JsonObject => pick(body, true)

export const listSecrets = (body: JsonObject): string[] =>
  Object.entries(body).flatMap(([name, value]) =>
    isObject(value) ? listSecrets(value) : isSecret(name, value) ? String(value) : [],
  )

function isToken(segment: string, before = ''): boolean {
  if (/^(deployments|models?|engines)$/.test(before)) return false
  if (/^(keys?|tokens?|secrets?|auth|api-?key)$/i.test(before)) return segment.length >= 6
  const isMixed = /\d/.test(segment) || (/[a-z]/.test(segment) && /[A-Z]/.test(segment))
  return (segment.length >= 16 && isMixed) || /[a-z]{20}|^(sk|pk|key|tok|token|secret)[-_=].{4}/i.test(segment)
}

/** The parts of a path that look like a key. A name that is taken for one costs only a less exact address. */
export const listPathTokens = (path: string): string[] =>
  path.split('/').filter((segment, i, all) => isToken(segment, all[i - 1]))

export const maskPath = (path: string): string =>
  path
    .split('/')
    .map((segment, i, all) => (isToken(segment, all[i - 1]) ? '[key]' : segment))
    .join('/')
