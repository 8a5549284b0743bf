import type { Redact } from '../decode.ts'
import { withoutEscapes } from '../escapes.ts'
import { isSecretName } from './secrets.ts'

/** Anything shorter is an ordinary word too often, unless it stands alone. */
const LONG = 8

/** A query's `+` may come back as a space, and the reverse. */
const toPattern = (secret: string) => {
  const source = secret.replace(/[.*?^${}()|[\]\\]/g, '\\$&').replace(/[ +]/g, '[ +]')
  return secret.length >= LONG ? source : `(?<![a-zA-Z\\d])${source}(?![a-zA-Z\\d])`
}

/** A header's value may hold several: behind a scheme, as cookies, or as a login in base64. */
function listParts(secret: string): string[] {
  const [, scheme = '', rest = secret] = /^(Bearer|Basic|Token|Api-?Key|Key)\s+(.*)$/i.exec(secret) ?? []
  const login = /basic/i.test(scheme) ? Buffer.from(rest, 'base64').toString().split(/:(.*)/) : []
  const cookies = [...secret.matchAll(/(?:^|;)\s*[\w.-]+="?([^;"]+)/g)].map(([, value = '']) => value)
  return [secret, rest, ...login, ...cookies]
}

/** Replaces each secret however it is escaped, and anything shaped like a key, since servers echo keys back half masked. */
export function redactor(secrets: string[], leastLength = 4): Redact {
  const forms = secrets
    .flatMap(listParts)
    .flatMap((secret) => [secret, withoutEscapes(secret), JSON.stringify(secret).slice(1, -1)])
    .filter((secret) => secret.length >= leastLength)
    .sort((a, b) => b.length - a.length)
  const pattern = new RegExp([...forms.map(toPattern), '\\bsk-[\\w*.-]{6,}'].join('|'), 'g')
  return (text) => {
    const [asItIs, unescaped] = [text, withoutEscapes(text)].map((form) => form.replace(pattern, '[key]')) as [
      string,
      string,
    ]
    return withoutEscapes(asItIs) === unescaped ? asItIs : unescaped
  }
}

/** For the output of a process, which may quote any of its variables. */
export function redactEnvironment(text: string): string {
  const secrets = Object.entries(process.env).flatMap(([name, value = '']) =>
    isSecretName(name) && value.length >= 8 ? value : [],
  )
  return redactor(secrets)(text).replace(/(?<=:\/\/)[^\s/@]+@/g, '[key]@')
}
