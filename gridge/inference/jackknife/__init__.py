"""Quadratic forms without their own-row terms, for instrumental variables.

Everything here works in three orthonormal bases: Q for the controls, U for the instruments and V
for [y, X], the last two with the controls partialled out. V's first column is least squares'
residual, and its other m span the endogenous regressors. A first stage's hat matrix is U C U', and
C (r x r) is its *smoother*.

A *unit* is a row or a cluster. Its score s_ga is U_g' M_gg^(-1/2) V_ga, where M annihilates the
controls. With z = U'V, the jackknife form is N_ab = z_a' C z_b - sum_g s_ga' C s_gb.
"""
