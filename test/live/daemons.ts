// Real Ollama and llama-server, from PATH, on loopback ports of their own.
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, openSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address()
  await once(server.close(), 'close')
  return port
}

export async function launch(command, args, { env, url, ready, log }) {
  const out = openSync(log, 'a')
  // In a group of its own, so that its runners stop with it.
  const child = spawn(command, args, { env: { ...process.env, ...env }, stdio: ['ignore', out, out], detached: true })
  await once(child, 'spawn').catch(() => {
    throw new Error(`${command} is not on PATH. See docs/architecture.md, "Tests".`)
  })
  const exited = once(child, 'exit')
  const stop = async () => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL')
    await exited
  }
  for (let tries = 0; tries < 1800 && child.exitCode === null; tries++) {
    if (
      await fetch(url + ready).then(
        ({ ok }) => ok,
        () => false,
      )
    )
      return { url, log, stop, pid: child.pid }
    await setTimeout(100)
  }
  await stop()
  throw new Error(`${command} did not start. Its log is ${log}.`)
}

export const LONG_SYSTEM = 'always answer with care and cite the policy that applies. '.repeat(8)

/** Random weights: both daemons really run them, and they never stop before the token cap. */
export function writeWeights(folder, name, layers, width, ...more) {
  const args = [join(folder, `${name}.gguf`), String(layers), '1', String(width), ...more]
  execFileSync(process.execPath, [join(import.meta.dirname, 'tiny-gguf.mjs'), ...args])
}

export function makeModels(folder, width = 512) {
  mkdirSync(join(folder, 'gguf'), { recursive: true })
  writeWeights(folder, 'gguf/tiny', 8, width)
  writeWeights(folder, 'gguf/larger', 16, width)
  writeWeights(folder, 'embedder', 2, width, 'pooled')
}

/** More threads spin while they wait for each other, which on a small machine makes every call slow and erratic. */
const ONE_THREAD = 'PARAMETER num_thread 1'

const PLAIN = '{{ .System }} {{ .Prompt }}'
/** It opens the thinking itself, so all that the model writes is thought. */
const THINKING =
  '{{ range .Messages }}{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }} {{ end }}<think>'

/**
 * With the models tiny and larger, and on tiny's weights: persona, with a built-in system prompt; preamble, whose
 * template has that text; and thinker. embedder pools its output.
 */
export async function startOllama(folder, name = 'ollama') {
  const host = `127.0.0.1:${await freePort()}`
  const env = { OLLAMA_HOST: host, OLLAMA_NO_CLOUD: '1', OLLAMA_MODELS: join(folder, 'models'), HOME: folder }
  const daemon = await launch('ollama', ['serve'], {
    env,
    url: `http://${host}`,
    ready: '/api/version',
    log: join(folder, `${name}.log`),
  })
  function create(model, weights, template = PLAIN, extra = '') {
    const modelfile = join(folder, `${model}.Modelfile`)
    // Without a TEMPLATE, Ollama drops the system message.
    writeFileSync(
      modelfile,
      `FROM ${join(folder, `${weights}.gguf`)}\nTEMPLATE """${template}"""\n${ONE_THREAD}\n${extra}\n`,
    )
    execFileSync('ollama', ['create', model, '-f', modelfile], { env: { ...process.env, ...env }, stdio: 'ignore' })
  }
  create('tiny', 'gguf/tiny')
  create('larger', 'gguf/larger')
  create('persona', 'gguf/tiny', PLAIN, `SYSTEM ${LONG_SYSTEM}`)
  create('preamble', 'gguf/tiny', `${LONG_SYSTEM}\n${PLAIN}`)
  create('thinker', 'gguf/tiny', THINKING)
  create('embedder', 'embedder')
  return { ...daemon, create }
}

export async function startLlama(folder, name, router = false, more = []) {
  const port = await freePort()
  const models = router
    ? ['--models-dir', join(folder, 'gguf')]
    : ['-m', join(folder, 'gguf/tiny.gguf'), '--alias', 'tiny']
  const args = [
    ...models,
    '--host',
    '127.0.0.1',
    '--port',
    String(port),
    '--ctx-size',
    '4096',
    '--parallel',
    '2',
    '--threads',
    '1',
    '--offline',
    ...more,
  ]
  return launch('llama-server', args, {
    env: { HOME: folder },
    url: `http://127.0.0.1:${port}`,
    ready: '/health',
    log: join(folder, `${name}.log`),
  })
}
