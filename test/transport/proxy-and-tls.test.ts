// The way to a server: proxies, private authorities and compression.

import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { constants, createBrotliCompress, createDeflate, createGzip } from 'node:zlib'
import { describe, expect, test, vi } from 'vitest'
import { benchmark, headline, observe } from '../../src/index.ts'
import { resolveEndpoint } from '../../src/providers/endpoint.ts'
import { PROVIDERS } from '../../src/providers/index.ts'
import { selfSigned } from '../support/certificate.ts'
import { read, scratch, write } from '../support/files.ts'
import { failure, times } from '../support/results.ts'
import { ASK, closedPort, mockProxy, refuse, serve } from '../support/servers.ts'
import { FORMATS } from '../support/streams.ts'

const { text, end } = FORMATS.openai
const CALL = { ...ASK, provider: 'openai', runs: 2 }
const PAUSE_MS = 40

async function writeAnswer(stream) {
  for (const frame of times(3, text('ab'))) stream.write(await setTimeout(PAUSE_MS, frame))
  stream.write(end({ tokens: 3 }))
}

const slowly = async ({ body }, response) =>
  body?.stream ? writeAnswer(response).then(() => void response.end()) : refuse(response, 404, '')

/** No machine makes a read come before it was written. */
function expectStamps({ samples }) {
  expect(samples).toMatchObject(times(2, { outputTokens: 3 }))
  for (const { ttftMs, latencyMs, wallMs } of samples) {
    expect(ttftMs).toBeGreaterThan(PAUSE_MS - 2)
    expect(latencyMs).toBeGreaterThan(3 * (PAUSE_MS - 2))
    expect(latencyMs).toBeLessThanOrEqual(wallMs)
  }
}

describe('a proxy', () => {
  test.each(['http', 'https'])('carries %s calls, is named, and keeps its login to itself', async (scheme) => {
    const identity = scheme === 'https' ? selfSigned() : undefined
    const [server, proxy] = [await serve(slowly, identity), await mockProxy('me:pa$$ word')]
    const recording = join(scratch(), 'recording.json')
    const result = await benchmark({
      ...CALL,
      url: server.url,
      proxy: proxy.url.replace('//', '//me:pa%24%24%20word@'),
      tls: identity && { ca: identity.cert },
      source: 'record',
      recording,
    })
    expectStamps(result)
    expect(new Set(proxy.tunnels)).toEqual(new Set([new URL(server.url).host]))
    expect(server.requests.some(({ headers }) => headers['proxy-authorization'])).toBe(false)
    expect(headline(result)).toContain(`through the proxy ${new URL(proxy.url).host}`)
    expect(JSON.stringify(result) + read(recording)).not.toMatch(/pa(%24|\$)/)
  })

  test('that refuses, is down or reaches nothing is named, with the remedy', async () => {
    const [{ url }, closed] = [await serve(slowly), await closedPort()]
    const guarded = (await mockProxy('me:right')).url.replace('//', '//me:hunter2hunter2@')
    const refused = await failure(benchmark({ ...CALL, url, proxy: guarded }))
    expect(refused).toMatch(/could not open a tunnel: it answered HTTP 407.*Put the proxy's login/)
    expect(refused).not.toContain('hunter2')
    expect(await failure(benchmark({ ...CALL, url, proxy: closed }))).toMatch(
      /The proxy at .*ECONNREFUSED.*Check `proxy`/,
    )
    expect(await failure(benchmark({ ...CALL, url: closed, proxy: (await mockProxy()).url }))).toContain('HTTP 502')
    expect(await failure(benchmark({ ...CALL, url, proxy: 'socks5://me:hunter2@127.0.0.1:1' }))).toMatch(
      /^(?!.*hunter2).*SOCKS/,
    )
  })

  test.each([
    ['https://api.example', { HTTPS_PROXY: 'p:1', HTTP_PROXY: 'q:2' }, 'http://p:1'],
    ['https://api.example', { HTTP_PROXY: 'q:2' }, 'http://q:2'],
    ['https://api.example', { https_proxy: 'lower:1', HTTPS_PROXY: 'p:1' }, 'http://lower:1'],
    ['http://api.example', { HTTPS_PROXY: 'p:1' }, undefined],
    ['http://localhost:9', { HTTP_PROXY: 'p:1' }, undefined],
    ['https://a.corp.example', { HTTPS_PROXY: 'p:1', NO_PROXY: 'x, .corp.example' }, undefined],
    ['https://notcorp.example', { HTTPS_PROXY: 'p:1', NO_PROXY: 'corp.example' }, 'http://p:1'],
    ['https://api.example', { HTTPS_PROXY: 'p:1', NO_PROXY: 'api.example:8443' }, 'http://p:1'],
    ['https://[2001:db8::7]', { HTTPS_PROXY: 'p:1', NO_PROXY: 'x,2001:db8::7' }, undefined],
    ['https://[2001:db8::7]:8443', { HTTPS_PROXY: 'p:1', NO_PROXY: '2001:DB8:0:0:0:0:0:7' }, undefined],
    ['https://[2001:db8::7]:8443', { HTTPS_PROXY: 'p:1', NO_PROXY: '[2001:0db8::7]:8443' }, undefined],
    ['https://[2001:db8::7]', { HTTPS_PROXY: 'p:1', NO_PROXY: '[2001:db8::7]:8443' }, 'http://p:1'],
    ['https://[2001:db8::7]', { HTTPS_PROXY: 'p:1', NO_PROXY: '2001:db8::7:443' }, 'http://p:1'],
    ['https://api.example', { HTTPS_PROXY: 'p:1', no_proxy: '*' }, undefined],
  ])('for %s under %j is %s, and only when asked for', (url, variables, origin) => {
    for (const name of ['http_proxy', 'https_proxy', 'no_proxy'].flatMap((name) => [name, name.toUpperCase()]))
      vi.stubEnv(name, variables[name])
    expect(resolveEndpoint(PROVIDERS.openai, { url, proxy: true }).connectionOptions.proxy?.origin).toBe(origin)
    expect(resolveEndpoint(PROVIDERS.openai, { url })).toMatchObject({
      connectionOptions: { proxy: undefined },
      skipsProxy: !!origin,
    })
  })
})

describe('tls', () => {
  test('trusts a private authority, from a file as Windows saves it, and only the one that is given', async () => {
    const identity = selfSigned()
    const { url } = await serve(slowly, identity)
    const file = write(
      join(scratch(), 'ca.pem'),
      Buffer.from(`\ufeff${identity.cert.replaceAll('\n', '\r\n')}`, 'utf16le'),
    )
    expectStamps(await benchmark({ ...CALL, url, tls: { ca: file } }))
    expect((await benchmark({ ...CALL, url, tls: { ca: readFileSync(file) } })).errors).toEqual([])
    for (const tls of [undefined, { ca: selfSigned().cert }])
      expect(await failure(benchmark({ ...CALL, url, tls }))).toMatch(/failed \(.*(certificate|signature)/)
  })

  test('presents a client certificate', async () => {
    const [identity, client] = [selfSigned(), selfSigned('client')]
    const { url } = await serve(slowly, { ...identity, ca: client.cert, requestCert: true })
    const ca = identity.cert
    expectStamps(
      await benchmark({
        ...CALL,
        url,
        tls: { ca, cert: Buffer.from(client.cert), key: client.key.replaceAll('\n', '\\n') },
      }),
    )
    expect(await failure(benchmark({ ...CALL, url, tls: { ca } }))).toContain('The connection to')
  })

  test('that cannot be used is refused at once, and never shown', async () => {
    const [{ cert, key }, url] = [selfSigned(), await closedPort()]
    const said = (tls) => failure(benchmark({ ...CALL, url, tls }))
    const headless = key.split('\n')[1]
    expect(await said({ cert, key: headless })).toBe(
      'benchmark(): "tls.key" is neither PEM nor the path of a PEM file. It should begin with -----BEGIN.',
    )
    expect(await said({ cert })).toContain('needs "cert" and "key" together')
    expect(await said({ cert, key: selfSigned().key })).toContain('cannot be used')
    expect(await said({ ca: cert.slice(0, 90) })).toContain('cannot be used')
  })
})

const COMPRESSORS = {
  gzip: () => createGzip({ flush: constants.Z_SYNC_FLUSH }),
  deflate: () => createDeflate({ flush: constants.Z_SYNC_FLUSH }),
  br: () => createBrotliCompress({ flush: constants.BROTLI_OPERATION_FLUSH }),
}

const compressing = (encoding, ends = true) =>
  serve(async ({ body }, response) => {
    if (!body?.stream) return refuse(response, 404, '')
    const stream = (COMPRESSORS[encoding] ?? COMPRESSORS.gzip)()
    stream.pipe(response.writeHead(200, { 'content-encoding': encoding }))
    await writeAnswer(stream)
    if (ends) stream.end()
  })

test.each(Object.keys(COMPRESSORS))('an answer in %s is decoded, each frame at its own time', async (encoding) => {
  expectStamps(await benchmark({ ...CALL, url: (await compressing(encoding)).url }))
})

test('an answer in an unknown encoding is named', async () => {
  expect(await failure(benchmark({ ...CALL, url: (await compressing('lzma')).url }))).toContain('compressed as "lzma"')
})

describe('a body that is left open', () => {
  const PATIENT = { runs: 1, warmup: 0, timeoutMs: '10min' }
  const pinging = (frames) =>
    serve(async ({ body }, response) => {
      if (!body?.stream) return refuse(response, 404, '')
      response.write(frames)
      while (!response.destroyed) response.write(await setTimeout(50, ': ping\n\n'))
    })

  test('ends its call, though it is compressed or sends pings', async () => {
    for (const { url } of [await compressing('gzip', false), await pinging(text('ab') + end({ tokens: 1 }))])
      expect((await benchmark({ ...CALL, ...PATIENT, url })).samples).toMatchObject([
        { finishReason: 'stop', wallMs: null },
      ])
  })

  test('does not hold up an app that has left it unread', async () => {
    const { url } = await pinging(text('ab') + end({ tokens: 1 }))
    const body = JSON.stringify({ model: 'm', stream: true, messages: [{ role: 'user', content: 'Hi' }] })
    const app = async () => void (await fetch(`${url}/v1/chat/completions`, { method: 'POST', body }))
    expect((await observe(app, PATIENT)).samples).toMatchObject([{ finishReason: 'stop' }])
  })

  test('is a timeout where the answer only looks as if it had ended', async () => {
    const { url } = await pinging(text('[DONE] "finish_reason": "stop"'))
    expect((await benchmark({ ...CALL, ...PATIENT, url, timeoutMs: 1500 })).errors).toMatchObject([{ kind: 'timeout' }])
  })
})
