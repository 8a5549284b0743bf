import { afterAll } from 'vitest'
import { killLeftovers } from '../support/process.ts'

afterAll(killLeftovers)
