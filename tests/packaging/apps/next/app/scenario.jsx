'use client';
import { useEffect } from 'react';
import * as settee from 'settee';
import { runScenario } from '../scenario.js';

export function Scenario() {
  useEffect(() => {
    window.inPage = (url) => runScenario(settee, { url });
  }, []);
  return null;
}
