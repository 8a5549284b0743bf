import { generateKeyPairSync, sign, X509Certificate } from 'node:crypto'

const hex = (text) => Buffer.from(text, 'hex')

/** One value in DER, of under 256 bytes. */
function der(tag, ...parts) {
  const content = Buffer.concat(parts)
  return Buffer.concat([Buffer.from([tag, ...(content.length > 127 ? [0x81] : []), content.length]), content])
}

/** The least that is a certificate, made anew so that no key is committed. Node can read one, and cannot write one. */
export function selfSigned(host = 'localhost') {
  const { publicKey, privateKey } = generateKeyPairSync('ed25519')
  const algorithm = hex('300506032b6570')
  const name = der(0x30, der(0x31, der(0x30, hex('0603550403'), der(0x0c, Buffer.from(host)))))
  const validity = der(0x30, ...['000101000000Z', '491231000000Z'].map((time) => der(0x17, Buffer.from(time))))
  const content = der(
    0x30,
    hex('020101'),
    algorithm,
    name,
    validity,
    name,
    publicKey.export({ type: 'spki', format: 'der' }),
  )
  const certificate = der(0x30, content, algorithm, der(0x03, hex('00'), sign(null, content, privateKey)))
  return { cert: new X509Certificate(certificate).toString(), key: privateKey.export({ type: 'pkcs8', format: 'pem' }) }
}
