import { X509Certificate } from 'node:crypto'
import * as v from 'valibot'
import { readText } from '../store/files/text-file.ts'
import { decodeText } from '../support/decode-text.ts'
import { messageOf } from '../support/errors.ts'
import { onDemand } from '../support/on-demand.ts'
import { matching, strict } from '../support/validate.ts'
import type { Tls } from '../transport/wire/connection-options.ts'

/** Each value is PEM text, PEM bytes, or the path of a PEM file. */
export type TlsOptions = { [K in keyof Tls]?: string | Uint8Array }

/** Errors must not show the value, which may be a private key that has lost its first line. */
function readPem(given: string | Uint8Array): string {
  if (typeof given !== 'string') return decodeText(Buffer.from(given))
  // CI secrets often have their line breaks escaped.
  if (given.includes('-----BEGIN')) return given.replaceAll('\\n', '\n')
  try {
    return readText(given)
  } catch {
    return ''
  }
}

const pem = v.pipe(
  matching<string | Uint8Array>(
    'PEM, or the path of a PEM file',
    (value) => typeof value === 'string' || ArrayBuffer.isView(value),
  ),
  v.transform(readPem),
  v.includes('-----BEGIN', 'is neither PEM nor the path of a PEM file. It should begin with -----BEGIN.'),
)

function findFault(tls: Tls): string | undefined {
  if (!tls.cert !== !tls.key) return 'needs "cert" and "key" together.'
  try {
    if (tls.ca) new X509Certificate(tls.ca)
    onDemand('node:tls').createSecureContext(tls)
    return undefined
  } catch (error) {
    return `cannot be used (${messageOf(error)}). Check that the files are whole, and that the key is the certificate's and has no password.`
  }
}

export const tlsOption = v.pipe(
  strict({ ca: v.optional(pem), cert: v.optional(pem), key: v.optional(pem) }),
  v.rawCheck(({ dataset, addIssue }) => {
    const message = dataset.typed && !dataset.issues && findFault(dataset.value)
    if (message) addIssue({ message })
  }),
)
