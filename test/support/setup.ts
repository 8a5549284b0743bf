import services from 'ci-info/vendors.json'
import { afterAll, expect, vi } from 'vitest'
import { matchers } from '../../src/matchers/index.ts'
import { killLeftovers } from './process.ts'

expect.extend(matchers)

// Test files share a process, so each must leave it as it found it.
afterAll(() => {
  killLeftovers()
  vi.useRealTimers()
})

// No test may pick up a real server, a real key, or the mode of the job that runs it.
for (const name of Object.keys(process.env)) {
  if (JSON.stringify(services).includes(`"${name}"`) && !['NODE', 'PATH'].includes(name)) delete process.env[name]
  if (/^(CI$|CONTINUOUS_|GITHUB_|INFERENCE_BUDGET_|OLLAMA_|OPENAI_|ANTHROPIC_|LLAMA_|FORCE_COLOR|NO_COLOR)/.test(name))
    delete process.env[name]
}

// Nothing here speaks TLS to the outside, and loading these would slow the start of every process.
delete process.env.NODE_EXTRA_CA_CERTS
