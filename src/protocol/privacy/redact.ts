import type { Redact } from '../decode.ts'
import { withoutEscapes } from './escapes.ts'
import { isSecretName } from './secrets.ts'

/** A shorter secret could be part of an ordinary word, so it is only matched as a whole word. */
const MIN_SUBSTRING_LENGTH = 8

/** A server may echo a query's `+` as a space, or a space as `+`. */
const toPattern = (secret: string) => {
  const source = secret.replace(/[.*?^${}()|[\]\\]/g, '\\$&').replace(/[ +]/g, '[ +]')
  return secret.length >= MIN_SUBSTRING_LENGTH ? source : `(?<![a-zA-Z\\d])${source}(?![a-zA-Z\\d])`
}

/** The secrets inside a header's value: the token after a scheme, a base64 login, and each cookie. */
export function listParts(secret: string): string[] {
  const [, scheme = '', rest = secret] = /^(Bearer|Basic|Token|Api-?Key|Key)\s+(.*)$/i.exec(secret) ?? []
  const login = /basic/i.test(scheme) ? Buffer.from(rest, 'base64').toString().split(/:(.*)/) : []
  const cookies = [...secret.matchAll(/(?:^|;)\s*[\w.-]+="?([^;"]+)/g)].map(([, value = '']) => value)
  return [secret, rest, ...login, ...cookies]
}

/** Replaces each secret, however it is escaped, and any `sk-` key, since servers echo keys partly masked. */
export function redactor(secrets: string[], leastLength = 4): Redact {
  const forms = secrets
    .flatMap(listParts)
    .flatMap((secret) => [secret, withoutEscapes(secret), JSON.stringify(secret).slice(1, -1)])
    .filter((secret) => secret.length >= leastLength)
    .sort((a, b) => b.length - a.length)
  const pattern = new RegExp([...forms.map(toPattern), '\\bsk-[\\w*.-]{6,}'].join('|'), 'g')
  return (text) => {
    const asItIs = text.replace(pattern, '[key]')
    const unescaped = withoutEscapes(text).replace(pattern, '[key]')
    return withoutEscapes(asItIs) === unescaped ? asItIs : unescaped
  }
}

/** Redacts a child process's output, which may quote any environment variable. */
export function redactEnvironment(text: string): string {
  const secrets = Object.entries(process.env).flatMap(([name, value = '']) =>
    isSecretName(name) && value.length >= 8 ? value : [],
  )
  return redactor(secrets)(text).replace(/(?<=:\/\/)[^\s/@]+@/g, '[key]@')
}
