"""Statistics, scans, histograms and the products that are composed of others."""

from transforms_table import ascending, each, fixed, normal, places, row, rows, unit

WITH_NAN = "x.masked_fill(plait.arange(12, device=x.device).view(3, 4) % 5 == 1, plait.nan)"

ROWS = [
    *each("nansum nanmean nanmedian", f"{WITH_NAN}.{{}}()", f"{WITH_NAN}.{{}}(1)", "x.{}(0)"),
    *rows(f"{WITH_NAN}.nanquantile(0.4, 1)", "x.nanquantile(0.4)"),
    row(f"{WITH_NAN}.nanquantile(w, 0)", w=unit(2)),
    *rows("x.kthvalue(2)", "x.kthvalue(3, 0, True)", "m.mode()", "x.mode(0)", "x.msort()"),
    *rows("x.aminmax()", "x.aminmax(dim=1)", "x.dist(u)", "x.dist(y, 3)", "x.renorm(2, 0, 1.5)"),
    *each("var_mean std_mean", "plait.{}(x)", "plait.{}(x, 1, keepdim=True)"),
    *rows("x.cov()", "x.corrcoef()", "u.cov()"),
    row("x.cov(fweights=f + 1, aweights=w)", f=places(3, 4), w=unit(4)),
    *each("cummax cummin logcumsumexp", "x.{}(1)", "cube.{}(1)", "s.{}(0)"),
    row("(x * 20).logcumsumexp(1)"),
    *each("trapezoid trapz cumulative_trapezoid", "plait.{}(x, dx=2, dim=0)", "plait.{}(x, u)", "plait.{}(x, y)"),
    *rows("plait.gradient(x)", "plait.gradient(x, spacing=[p[0].cumsum(0)], dim=1, edge_order=2)"),
    *rows("plait.isin(m, i)", "plait.isin(m, k)", "plait.isin(2, i)"),
    row("plait.isin(a, b)", a=places(200, 90), b=places(200, 70)),
    row("m.unique_consecutive(True, True)", refuses="m"),
    *rows("a.histogram(3)", "a.histogram(3, range=(0.3, 0.7))", a=fixed(3, 4)),
    row("a.histogram(edges, weight=y)", a=fixed(3, 4), edges=ascending(5)),
    row("plait.histogramdd(a, [2, 3], weight=w, density=True).hist", a=fixed(9, 2), w=unit(9)),
    *each("baddbmm addbmm", "plait.{}(a, cube, b, beta=0.5, alpha=2)", a=normal(3, 2), b=normal(2, 4, 2)),
    row("a.addbmm(cube, b)", a=normal(3, 2), b=normal(2, 4, 2)),
    row("a.baddbmm(cube, b)", a=normal(2, 3, 2), b=normal(2, 4, 2)),
    *rows("a.addmv(x, u, beta=2)", "x.addr(a, u, alpha=3)", a=normal(3)),
    *rows("x.inner(cube)", "s.inner(x)", "u.vdot(v)", "u.ger(v)", "x.kron(u)", "plait.chain_matmul(x, y.t(), z)"),
    *rows("a.matrix_power(0)", "a.matrix_power(5)", a=normal(2, 3, 3)),
    row("plait.bilinear(u, v, w)", w=normal(2, 4, 4)),
    row("F.bilinear(x, a, w, b)", a=normal(3, 2), w=normal(5, 4, 2), b=normal(5)),
]
