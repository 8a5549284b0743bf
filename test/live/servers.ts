import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { makeModels, startLlama, startOllama } from './daemons.ts'

export default async function setup({ provide }) {
  const folder = mkdtempSync(join(tmpdir(), 'budget-live-'))
  const started = []
  const teardown = async () => {
    await Promise.all(started.map(({ stop }) => stop()))
    rmSync(folder, { recursive: true, force: true })
  }
  try {
    makeModels(folder)
    for (const start of [
      () => startOllama(folder),
      () => startLlama(folder, 'llama'),
      () => startLlama(folder, 'router', true),
    ])
      started.push(await start())
  } catch (error) {
    await Promise.all(started.map(({ stop }) => stop()))
    throw error
  }
  const [ollama, llama, router] = started
  provide('live', { folder, ollama: ollama.url, ollamaLog: ollama.log, llama: llama.url, router: router.url })
  return teardown
}
