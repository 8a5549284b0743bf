import type { Redact } from '../protocol/decode.ts'

/** Replaces each secret, and anything shaped like a key, since servers echo keys back half masked. */
export function redactor(secrets: string[]): Redact {
  const forms = secrets
    .flatMap((secret) => [secret, secret.replace(/^(Bearer|Basic)\s+/i, '')])
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret)])
    .filter((secret) => secret.length >= 4)
    .sort((a, b) => b.length - a.length)
  return (text) =>
    forms.reduce((rest, secret) => rest.replaceAll(secret, '[key]'), text).replace(/\bsk-[\w*.-]{6,}/g, '[key]')
}

/** For the output of a process, which may quote any of its variables. */
export function redactEnvironment(text: string): string {
  const secrets = Object.entries(process.env).flatMap(([name, value = '']) =>
    /KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH/i.test(name) && value.length >= 8 ? value : [],
  )
  return redactor(secrets)(text).replace(/(?<=:\/\/)[^\s/@]+@/g, '[key]@')
}
