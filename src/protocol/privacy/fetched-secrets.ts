// Finds the secrets that an app fetches, such as an OAuth token, and replaces them with placeholders that still replay.

import { isObject, parseJson } from '../../support/json.ts'
import { withoutEscapes } from './escapes.ts'
import { listParts } from './redact.ts'
import { isCredentialField } from './secrets.ts'

const MIN_LENGTH = 8
/** A shorter value without a digit may be an ordinary word, which must not be replaced everywhere. */
const MIN_LETTERS_ONLY_LENGTH = 16

const JWT = /\beyJ[\w-]+\.eyJ[\w-]+\.[\w-]+/g
const PRIVATE_KEY = /(?<=-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[^-]+/g
/** A form's or a URL's field, an XML element, and a line of a .env or YAML file. */
const NAMED_VALUES = [
  /(?:^|[?&#;])([\w.-]{1,64})=([^&\s"'<>]+)/g,
  /<([\w:-]{1,64})>([^<]+)</g,
  /^[ \t]*(?:export )?([\w.-]{1,64})[ \t]*[:=][ \t]*["']?([^\s"'&]+)["']?\r?$/gm,
]
const ESCAPED_JSON_STRING = /"[^"\\]*(?:\\.[^"\\]*)*"/g

function isSecretField(name: string, value: string): boolean {
  if (/^key$/i.test(name)) return value.length >= MIN_LETTERS_ONLY_LENGTH
  const isToken = /token$|^jwt$|signature$|^sig$|_key$|connection.?string$/i.test(name)
  return isCredentialField(name) || (isToken && !/page|next|continuation|cursor|[eb]os|public|sort/i.test(name))
}

const isDistinctive = (value: string) =>
  value.length >= (/\d/.test(value) ? MIN_LENGTH : MIN_LETTERS_ONLY_LENGTH) && !/^\d{4}-\d\d-\d\d/.test(value)

/** `inSecret` is set inside a JSON document that is itself a secret field's value, as secret managers return them. */
function findInValue(value: unknown, name: string, inSecret: boolean): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => findInValue(item, name, inSecret))
  if (isObject(value)) return Object.entries(value).flatMap(([key, inner]) => findInValue(inner, key, inSecret))
  if (typeof value !== 'string' || value === '') return []
  const isSecret = inSecret || isSecretField(name, value)
  const nested = /^\s*[{[]/.test(value) ? parseJson(value) : undefined
  if (nested !== undefined) return findInValue(nested, '', isSecret)
  const token = value.replace(/^(Bearer|Basic|Token) /i, '')
  // A sentence under a name such as `password_hint` is not a secret.
  if (isSecret && !/\s/.test(token)) return [token]
  const named = NAMED_VALUES.flatMap((pattern) => [...value.matchAll(pattern)])
  return [
    ...(value.match(JWT) ?? []),
    ...(value.match(PRIVATE_KEY) ?? []).flatMap((key) => key.split(/\s+/).filter(Boolean)),
    ...named.flatMap(([, field = '', text = '']) => (isSecretField(field, text) && !/\s/.test(text) ? text : [])),
  ]
}

/** The values in a response or a header that are secrets by their field's name or by their form. */
export const findSecrets = (text: string): string[] => findInValue(text, '', false)

/** An app may decode a JWT to see when it expires, so its structure and its numbers are kept. */
function blankJwt(jwt: string): string {
  const [header, payload = '', signature = ''] = jwt.split('.')
  const claims = parseJson(Buffer.from(payload, 'base64url').toString()) ?? {}
  const blank = JSON.stringify(claims, (_name, value) => (typeof value === 'string' ? 'x'.repeat(value.length) : value))
  return [header, Buffer.from(blank).toString('base64url'), 'x'.repeat(signature.length)].join('.')
}

const toBase64 = (text: string) => Buffer.from(text).toString('base64')

const ENCODINGS = [String, encodeURIComponent, toBase64]

/** A set of secrets, each with a placeholder of the same length. */
export class SecretMask {
  /** Each form of each secret, with the same form of its placeholder. */
  #placeholders = new Map<string, string>()
  #pattern: RegExp | undefined

  /** Returns false if the secret is known already, or is too ordinary to be replaced wherever it occurs. */
  add(secret: string, number: number): boolean {
    if (!isDistinctive(secret) || this.#placeholders.has(secret)) return false
    const placeholder = secret.match(JWT)?.[0] === secret ? blankJwt(secret) : `${number}`.padStart(secret.length, 'x')
    for (const encode of ENCODINGS) this.#placeholders.set(encode(Buffer.from(secret).toString()), encode(placeholder))
    this.#pattern = undefined
    return true
  }

  apply = (text: string): string => {
    if (this.#placeholders.size === 0) return text
    const forms = () => [...this.#placeholders.keys()].sort((a, b) => b.length - a.length)
    this.#pattern ??= new RegExp(
      forms()
        .map((form) => form.replace(/\W/g, '\\$&'))
        .join('|'),
      'g',
    )
    const masked = text.replace(this.#pattern, (form) => this.#placeholders.get(form) ?? '')
    if (!masked.includes('\\')) return masked
    // JSON encoders escape different characters, so a string with escapes is searched in its decoded form too.
    return masked.replace(ESCAPED_JSON_STRING, (literal) => {
      const decoded = literal.includes('\\') ? parseJson(literal) : undefined
      const replaced = typeof decoded === 'string' ? this.apply(decoded) : decoded
      return replaced === decoded ? literal : JSON.stringify(replaced)
    })
  }
}

/** Replaces the secrets that a `SecretMask` refuses, but only where one is a field's whole value. */
export function blankShortSecrets(text: string): string {
  const short = findSecrets(text).filter((secret) => !isDistinctive(secret))
  return text.replace(/([\w-]{1,64})(\\*"?[ \t]*[:=>][ \t]*\\*["']?)([^\s"'&<,\\]+)/g, (all, name, between, value) =>
    short.includes(value) && /secret|passw|token|key/i.test(name) ? name + between + 'x'.repeat(value.length) : all,
  )
}

/** The credentials, or their parts, that occur in `text`: escaped, in base64 or as they are. */
export function findCredentials(text: string, credentials: string[]): string[] {
  const unescaped = withoutEscapes(text)
  return credentials.filter((one) => text.includes(one) || unescaped.includes(one) || text.includes(toBase64(one)))
}

export const splitCredentials = (values: string[]): string[] => values.flatMap(listParts).filter(isDistinctive)
