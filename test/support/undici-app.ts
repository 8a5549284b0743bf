// An app on undici's own `fetch` over HTTP/2. It runs as a program, so that each version of undici can be installed
// beside it, and so that an uncaught exception or a stream that is left open fails the test.
import { join } from 'node:path'
import { expect } from 'vitest'
import { selfSigned } from './certificate.ts'
import { write } from './files.ts'

const program = (tls) => `import { once } from 'node:events'
  import { createSecureServer } from 'node:http2'
  import { setTimeout } from 'node:timers/promises'
  import { observe } from 'inference-budget'
  import { Agent, fetch, MockAgent, setGlobalDispatcher } from 'undici'

  const tls = ${JSON.stringify(tls)}
  const ANSWER = JSON.stringify({ response: 'Four.', done: true, eval_count: 2, prompt_eval_count: 3 })
  const received = []
  const server = createSecureServer(tls, (request, response) => {
    received.push(request.url)
    request.resume().on('end', () => response.end(request.url === '/api/generate' ? ANSWER : 'no model'))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const origin = 'https://127.0.0.1:' + server.address().port
  const dispatcher = new Agent({ allowH2: true, connect: { ca: tls.cert, checkServerIdentity() {} } })

  const BODY = '{"model":"m","prompt":"p","stream":false}'
  const post = (path, body) => fetch(origin + path, { method: 'POST', body, dispatcher, duplex: 'half' }).then((response) => response.text())
  const report = {}
  async function measure(name, app, options) {
    let read
    const { runs, warnings, conditions } = await observe(async () => { read = await app() }, { runs: 2, ...options })
    const unseen = warnings.some(({ code }) => code === 'unseen-calls')
    report[name] = { source: conditions.source, calls: runs[1].calls, unseen, read, received: received.splice(0) }
  }

  const ask = async (body = BODY) => JSON.parse(await post('/api/generate', body)).response
  const askTwice = () => Promise.all([ask(), ask()])
  const stored = { recording: 'undici.json', keepText: true }
  await measure('record', askTwice, { ...stored, source: 'record' })
  await measure('replay', askTwice, { ...stored, source: 'replay' })

  const fake = { replies: [{ text: 'Five.' }] }
  await measure('fake', async () => [await ask(), await post('/api/chat', '{"question":"q"}')], { fake })
  async function* slowly() {
    await setTimeout(20)
    yield Buffer.from(BODY)
  }
  await measure('slowBody', () => ask(slowly()), { fake })
  // The quick call starts their shared client, so the slow one may open a stream, which must be closed again.
  await measure('slowBesideQuick', () => Promise.all([ask(), ask(slowly())]), { fake })
  await dispatcher.close()
  server.close()

  const mock = new MockAgent()
  mock.disableNetConnect()
  mock.get(origin).intercept({ path: '/api/generate', method: 'POST' }).reply(200, ANSWER).persist()
  setGlobalDispatcher(mock)
  await measure('mock', () => globalThis.fetch(origin + '/api/generate', { method: 'POST', body: BODY }).then(({ status }) => status))
  console.log(JSON.stringify(report))`

/** Runs the app in a project that has the package and undici. `node` takes the path of a program, and runs it there. */
export async function checkUndiciApp(folder, node) {
  const { code, stdout, output } = await node(write(join(folder, 'undici-app.mjs'), program(selfSigned())))
  expect(code, output).toBe(0)
  expect(output).not.toContain('TimeoutNegativeWarning')
  const twice = { calls: 2, unseen: false, read: ['Four.', 'Four.'] }
  expect(JSON.parse(stdout)).toMatchObject({
    record: { ...twice, source: 'live', received: Array(6).fill('/api/generate') },
    replay: { ...twice, source: 'replay', received: [] },
    fake: { calls: 1, unseen: false, read: ['Five.', 'no model'], received: Array(3).fill('/api/chat') },
    slowBody: { calls: 1, unseen: false, read: 'Five.', received: [] },
    slowBesideQuick: { calls: 2, unseen: false, read: ['Five.', 'Five.'] },
    mock: { source: 'fake' },
  })
}
